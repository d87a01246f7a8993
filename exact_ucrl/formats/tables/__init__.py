"""Tables as people save them, read into checked columns."""
