"""Local and remote file systems: listing, downloading, decompressing and decoding."""
