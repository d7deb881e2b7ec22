"""Running an exported model: the network in ONNX Runtime, and the decoding in numpy."""
