"""What the exported programs share. It is copied into them, so it imports nothing else of ours."""
