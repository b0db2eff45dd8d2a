"""The conformance cases, and the code that reads them."""
