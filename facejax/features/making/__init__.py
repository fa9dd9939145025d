"""Scripts that make the tables in this package. Nothing imports them."""
