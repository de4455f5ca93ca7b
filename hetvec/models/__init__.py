"""The methods and the engines that they share."""
