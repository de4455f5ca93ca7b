from hetvec.models.gnn.attention.plain import attend

__all__ = ["attend"]
