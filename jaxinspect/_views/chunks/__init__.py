"""The viewer's data, in named chunks."""
