"""Terms of each sample's class scores."""
