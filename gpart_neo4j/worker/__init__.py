"""Claims jobs from the database, and runs them."""
