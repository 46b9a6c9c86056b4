"""Each method's own library as a writer of checkpoints, and as the reference for their values.

The libraries are those in requirements.txt here. Each is imported only by a writer that needs it.
"""
