package launch

import "path/filepath"

// ChromeFile names one of the files that Chrome keeps a profile's data in, such as "Bookmarks".
func (p Profile) ChromeFile(name string) string { return filepath.Join(p.UserData(), "Default", name) }
