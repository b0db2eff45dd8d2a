"""troth against datacontract-cli and Soda Core, as whole processes on the same data. See docs/performance.md."""
