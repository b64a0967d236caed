import Foundation
import Observation

@Observable
final class Subscription {
    private let defaults = UserDefaults.standard

    var plan: Plan? { defaults.string(forKey: "plan").flatMap(Plan.init) }

    func buy(_ plan: Plan) {
        defaults.set(plan.rawValue, forKey: "plan")
    }
}
