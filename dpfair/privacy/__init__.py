"""What DP-SGD spends, and what that allows an attacker. Only ``accountant`` loads Opacus."""
