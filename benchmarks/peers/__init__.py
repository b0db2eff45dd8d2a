"""troth against datacontract-cli and Soda Core, on the same data. See benchmarks/README.md."""
