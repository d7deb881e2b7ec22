"""The runtime of an exported model. The network runs in ONNX Runtime, and the decoding in numpy."""
