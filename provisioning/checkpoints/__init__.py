"""Jobs' checkpoint folders, which agents save to the file store and restore from it."""
