"""The results that a log reports, such as a loss, and the parameters that set runs apart."""
