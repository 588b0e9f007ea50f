"""Results as HTML: a page that needs no network and runs no script, or a notebook's cell."""
