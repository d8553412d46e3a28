"""What a regression stores, and the tables that are read from it."""
