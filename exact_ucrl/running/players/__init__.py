"""Players take an agent through episodes or steps. They never see the true values."""
