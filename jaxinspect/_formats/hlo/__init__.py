"""HLO modules and buffer assignments: protos, text and dump folders."""
