"""Ways into gencner from other libraries."""
