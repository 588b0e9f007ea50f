"""What all operations share: their declaration, execution, results and memory estimates."""
