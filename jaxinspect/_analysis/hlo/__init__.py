"""What can be known of an HLO module without running it."""
