"""From paths to one Recording: telling files apart, then joining and merging them."""
