"""Ops on TensorFlow's protocol buffers."""
