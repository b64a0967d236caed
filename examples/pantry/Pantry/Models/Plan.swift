import SwiftUI

enum Plan: String {
    case weekly, monthly, annual

    static let offered: [Plan] = [.weekly, .monthly, .annual]

    var title: LocalizedStringKey {
        switch self {
        case .weekly: "Weekly"
        case .monthly: "Monthly"
        case .annual: "Annual"
        }
    }

    var price: LocalizedStringKey {
        switch self {
        case .weekly: "paywall.weekly.price"
        case .monthly: "paywall.monthly.price"
        case .annual: "paywall.annual.price"
        }
    }
}
