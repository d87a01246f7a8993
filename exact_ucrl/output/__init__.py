"""What all printing and plotting share. The text and pictures of a result live beside it."""
