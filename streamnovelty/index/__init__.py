"""The FAISS stores. Nothing else imports faiss."""
