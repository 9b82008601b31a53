package surface

// Sensitivity says how much care a feature or command needs.
type Sensitivity string

// The sensitivities, from the lowest. In guarded mode a High command needs a person's approval.
const (
	Low      Sensitivity = "low"
	Operator Sensitivity = "operator"
	High     Sensitivity = "high"
)

// Known returns s, or High if s is any other word.
func (s Sensitivity) Known() Sensitivity {
	if s == Low || s == Operator {
		return s
	}
	return High
}

// Max returns the higher of s and other.
func (s Sensitivity) Max(other Sensitivity) Sensitivity {
	s, other = s.Known(), other.Known()
	if s == Low || other == High {
		return other
	}
	return s
}
