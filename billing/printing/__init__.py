"""Documents as PDFs: what they say, how they are drawn, where they are kept, and who is sent them."""
