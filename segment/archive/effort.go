package archive

func effortFor(*workbench, []byte) int { return 3 }
