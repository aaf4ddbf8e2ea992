"""What makes a release: the wheel, and the page of the API."""
