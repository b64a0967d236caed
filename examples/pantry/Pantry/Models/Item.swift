import SwiftUI

struct Item: Codable, Hashable, Identifiable {
    var id = UUID()
    var name: String
    var quantity = 1
    var size = ItemSize.medium
}

enum ItemSize: String, Codable, CaseIterable {
    case small, medium, large

    var title: LocalizedStringKey {
        switch self {
        case .small: "Small"
        case .medium: "Medium"
        case .large: "Large"
        }
    }
}
