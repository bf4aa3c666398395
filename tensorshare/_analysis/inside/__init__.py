"""`--inside`: what calls copy or allocate within themselves, for each of the user's lines."""
