"""One module or package for each cloud. They talk to the cloud, and never to our database."""
