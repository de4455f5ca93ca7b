FROM python:3.12-slim
# Triton compiles a small launcher for its kernels. Without gcc, a GPU takes the slower torch path.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /source/
COPY hetvec /source/hetvec
RUN pip install --no-cache-dir /source \
    && useradd --create-home hetvec && install -d -o hetvec /data
USER hetvec
# Compiled kernels go in the volume too, or each new container would compile them again.
ENV HETVEC_HOME=/data NUMBA_CACHE_DIR=/data/kernels
WORKDIR /pipeline
ENTRYPOINT ["hetvec"]
