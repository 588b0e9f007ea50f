"""Link prediction: which relationships are likeliest to be missing."""
