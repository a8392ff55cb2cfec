"""One module per page. A view reads through the apps' queries and names a template."""
