"""The kinds of model that dpfair can train, behind one interface, so that no other package asks which kind it has."""
