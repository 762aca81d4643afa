"""From bytes as people save them to text, documents, tables and fields."""
