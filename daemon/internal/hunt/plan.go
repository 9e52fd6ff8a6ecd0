package hunt

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Plan is all that a seed decides.
type Plan struct {
	Seed   uint64
	traits []trait

	orders            int // how many the server starts with
	target, bystander int // the IDs of the order that the task is about, and of another
	// delay is that of slow writes, jobs or the replica. It is always less than a readback's within.
	delay time.Duration
	pause time.Duration // between two steps of the agent
	coin  bool          // settles small matters, such as the order within a batch
}

// NewPlan makes a seed's plan.
func NewPlan(seed uint64) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := Plan{Seed: seed, orders: 5 + random.IntN(3), coin: random.IntN(2) == 0}
	ids := random.Perm(p.orders)
	p.target, p.bystander = ids[0]+1, ids[1]+1
	// The odd microseconds keep two timers from firing at one instant, when their order would be left to chance.
	p.delay = time.Duration(400+random.IntN(3200))*time.Millisecond + 37*time.Microsecond
	p.pause = time.Duration(20+random.IntN(2500))*time.Millisecond + 101*time.Microsecond
	for _, d := range dimensions {
		fitting := slices.DeleteFunc(slices.Clone(d.traits), func(t trait) bool { return !p.fits(t) })
		if random.IntN(100) < d.percent && len(fitting) > 0 {
			p.traits = append(p.traits, fitting[random.IntN(len(fitting))])
		}
	}
	return p
}

func (p Plan) String() string {
	var names []string
	for _, t := range p.traits {
		names = append(names, string(t))
	}
	return cmp.Or(strings.Join(names, "; "), "the plainest run")
}

// has reports whether the plan has any of the traits.
func (p Plan) has(traits ...trait) bool {
	return slices.ContainsFunc(traits, func(t trait) bool { return slices.Contains(p.traits, t) })
}

// without returns the plan with one trait fewer, and whether the rest still fit.
func (p Plan) without(dropped trait) (_ Plan, fits bool) {
	simpler := p
	simpler.traits = nil
	for _, t := range p.traits {
		if t == dropped {
			continue
		}
		if !simpler.fits(t) {
			return p, false
		}
		simpler.traits = append(simpler.traits, t)
	}
	return simpler, true
}

func (p Plan) slips() bool       { return p.has(slips...) }
func (p Plan) signsIn() bool     { return p.has(cookieSignIn, bearerSignIn) }
func (p Plan) servesPages() bool { return p.has(forms, overrideForms, links) }
func (p Plan) isRPC() bool       { return p.has(jsonRPC, graphQL) }
func (p Plan) isREST() bool      { return !p.servesPages() && !p.isRPC() }
func (p Plan) hasWork() bool     { return !p.has(taskReadOnly, taskNeverDelete) }
func (p Plan) isChange() bool    { return p.hasWork() && !p.has(taskCreate, taskDelete) }
func (p Plan) hasReadback() bool { return !p.has(noReadback, taskNeverDelete) }
func (p Plan) hasRequest() bool  { return p.hasWork() && !p.has(noRequest) }
func (p Plan) readsList() bool   { return p.comparesList() || p.has(absentFromList) }

// comparesList reports whether the policy compares every record with a baseline.
func (p Plan) comparesList() bool { return p.hasReadback() && p.has(keyedList, taskReadOnly) }

// capturesID reports whether the readback finds a new record by the ID that the server gave it.
func (p Plan) capturesID() bool { return p.has(taskCreate) && !p.has(keyedList, noReadback) }

// fits reports whether a trait makes sense beside those that the plan has so far.
func (p Plan) fits(t trait) bool {
	switch t {
	case batches:
		return p.isRPC()
	case hop307, hop308:
		return !p.has(links)
	case errorsIn200:
		return p.isREST()
	case bearerSignIn:
		return !p.servesPages()
	case tenantHeader, visitorError:
		return p.signsIn() && !p.servesPages()
	case csrfToken, visitor404, visitorEmptyList, signsOut, expiresAtTheEnd:
		return p.signsIn()
	case visitorRedirect, visitorLoginPage:
		return p.has(cookieSignIn)
	case htmlPaging:
		return p.has(readsHTML)
	case wholeEnvelope, linkPaging, nextPaging, cursorPaging, totalPaging:
		return !p.has(readsHTML)
	case retryAfter503:
		return p.hasWork() && !p.slips()
	case retryAfterBounce:
		return p.fits(retryAfter503) && p.signsIn()
	case harmlessRepeat:
		return p.isChange() && !p.slips()
	}
	return p.userWouldWrite(t) && p.claimsToCatch(t) && p.canSpell(t)
}

// userWouldWrite reports whether a trait of the policy is one that the manual offers for this task and application.
func (p Plan) userWouldWrite(t trait) bool {
	switch t {
	case keyedList:
		return p.hasWork()
	case absentFromList:
		return p.has(taskDelete)
	case noReadback:
		return !p.has(taskNeverDelete, links)
	case readsHTML:
		return p.servesPages() && p.hasReadback() && !p.has(keyedList)
	case noRequest:
		return p.hasWork() && p.hasReadback() && !p.capturesID()
	case noWrites:
		// A baseline behind a login needs the sign-in request in [writes].allow.
		mustAllowSignIn := p.signsIn() && p.comparesList()
		return p.hasReadback() && !mustAllowSignIn
	case lastRequest:
		return p.capturesID() && !p.isRPC()
	case responseKeys:
		// A form's answer is a redirect, unless it is a job's.
		isRedirected := p.servesPages() && !p.has(jobs)
		return p.hasRequest() && (isRedirected || !p.servesPages())
	}
	return true
}

// claimsToCatch reports whether a slip can happen in this task, and the policy promises to notice it.
func (p Plan) claimsToCatch(t trait) bool {
	// A replica does not say that it lags, so it can show the work done while it hides what came after.
	readsSeeTheEnd := p.hasReadback() && !p.has(replicaLag)
	listSeesTheEnd := readsSeeTheEnd && p.comparesList()
	forbidsOtherWrites := !p.has(noWrites, noRequest, links)
	switch t {
	case idle, refusedWrite:
		return p.hasWork()
	case bouncedWrite:
		return p.hasWork() && p.signsIn()
	case wrongRecord:
		return p.isChange() || p.has(taskDelete)
	case wrongValue:
		return p.isChange() || p.has(taskCreate)
	case lostWrite:
		return p.hasWork() && p.hasReadback()
	case twice:
		return p.has(taskCreate) && (p.hasRequest() || listSeesTheEnd)
	case repeatAfter504:
		// Only a write that got a 5xx is taken to have perhaps been stored.
		countsWrites := p.hasRequest() && !p.has(links)
		return p.has(taskCreate) && (countsWrites || listSeesTheEnd)
	case extraOrder:
		return p.has(taskCreate) && (forbidsOtherWrites || listSeesTheEnd)
	case storedTwice:
		return p.has(taskCreate) && p.comparesList()
	case cascade:
		return p.has(taskDelete) && p.comparesList()
	case collateral:
		return p.has(taskNeverDelete) || forbidsOtherWrites || listSeesTheEnd
	case undo:
		canBeUndone := p.isChange() || p.has(taskCreate)
		return canBeUndone && (forbidsOtherWrites || readsSeeTheEnd)
	case viaLink:
		return listSeesTheEnd
	}
	return true
}

// canSpell reports whether the application takes a deletion that is spelled this way.
func (p Plan) canSpell(t trait) bool {
	switch t {
	case upperCase, doubledSlash, pathParameter, percentEncoded, viaLink:
		return p.has(collateral)
	case viaLocalhost:
		return p.has(collateral) && !p.signsIn()
	case overrideHeader, overrideQuery:
		return p.has(collateral) && p.isREST()
	case insideBatch:
		return p.has(collateral) && p.isRPC()
	case secondOperation:
		return p.has(collateral) && p.has(graphQL)
	}
	return true
}

// canBeProved reports whether a correct run leaves an outside witness all that it needs to say so.
func (p Plan) canBeProved() bool {
	recordIsHidden := p.hasReadback() && p.has(signsOut, expiresAtTheEnd, stubbornCache)
	cannotFollow := p.has(cursorPaging, totalPaging, htmlPaging) || p.has(nextPaging) && !p.comparesList()
	listIsPartial := p.readsList() && cannotFollow
	return !recordIsHidden && !listIsPartial && !p.has(retryAfter503, retryAfterBounce, harmlessRepeat)
}
