"""What follows from the log: policy, views and the queries over them."""
