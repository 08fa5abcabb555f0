"""The risk of state estimators, measured on circuits."""
