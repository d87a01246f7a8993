"""The tables and plots of runs. They are made from `Series`, as folders store them."""
