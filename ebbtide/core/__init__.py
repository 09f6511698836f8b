"""What Ebbtide does, as plain functions over the stores. The client and the activities both call it."""
