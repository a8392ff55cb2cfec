"""The ways in: signing in and up, passwords, invitations, and the demo's link."""
