"""Payout files and the backtest's report."""
