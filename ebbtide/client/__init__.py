"""The clients. Every other interface is a thin layer over these."""
