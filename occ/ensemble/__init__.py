"""Several detectors as one: members on views, their selection and their fusion."""
