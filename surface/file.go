package surface

// MaxInlineFile is the size of the largest file that may travel inside arguments or output.
const MaxInlineFile = 1 << 20

// File is a file in arguments or output. It has either Data or an ArtifactID.
type File struct {
	Name       string `json:"name"`
	MediaType  string `json:"media_type"`
	Size       int64  `json:"size"`
	Data       []byte `json:"data,omitzero"`
	ArtifactID string `json:"artifact_id,omitzero"`
}
