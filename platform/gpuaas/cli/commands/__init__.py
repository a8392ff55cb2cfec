"""The commands of a tenant. They import the SDK only when they run, so that `--help` and completion stay quick."""
