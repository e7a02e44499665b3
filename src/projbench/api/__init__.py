"""What the commands do; each joins the packages below."""
