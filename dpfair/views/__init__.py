"""What dpfair says about results, as typed blocks, and the renderers that make HTML or terminal text of them."""
