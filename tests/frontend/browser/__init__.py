"""A package, so that its tests share one stack and one browser, and both end with the last of them."""
