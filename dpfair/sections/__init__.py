"""What dpfair says, built once as typed blocks. The dashboard, the HTML report and the terminal each render them."""
