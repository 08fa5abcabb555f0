"""POVMs as Naimark-dilated circuits."""
